"""Jobs: `control` is the server's side, `process` the job's own, and `work` what each kind does."""
