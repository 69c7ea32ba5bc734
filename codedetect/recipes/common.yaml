# Every recipe starts from these, and so does a file given with --config.
weight_decay: 0.01  # both papers
precision: auto
logging_steps: 0.02  # a share of the run
save_minutes: 10.0
save_strategy: "no"  # besides the timed checkpoints
save_total_limit: 2
ddp_find_unused_parameters: false
