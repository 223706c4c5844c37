"""The network behind `quick`, `careful` and `trained:` judges: an encoder, its adapters and linear heads."""
