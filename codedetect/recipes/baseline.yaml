# Plain fine-tuning, with the schedule of Chauhan and Nur (2026) for Subtask A.
task: a
model_name_or_path: microsoft/codebert-base
batch_size: 16
num_train_epochs: 1
learning_rate: 2.0e-5
warmup_steps: 0.015024  # the paper's 470 steps, as a share of 500,000 rows, so that it shrinks with a subsample
