"""Models and judges on a Ray cluster. The run loop stays in the driver, and sees them as any others."""
