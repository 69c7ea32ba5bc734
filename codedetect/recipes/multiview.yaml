# The Subtask A system of Chauhan and Nur (2026), section 4.1: three views of a snippet that must agree.
task: a
model_name_or_path: microsoft/unixcoder-base
batch_size: 16
num_train_epochs: 1
learning_rate: 2.0e-5
warmup_steps: 0.015024  # the paper's 470 steps, as a share of 500,000 rows, so that it shrinks with a subsample
label_smoothing_factor: 0.1
truncation: first_last
prefix: true
delexicalise: true  # the second view, without names, strings, numbers and comments
mixed_probability: 0.4  # the third, with comment lines put in
token_dropout: 0.15
ensemble: true  # predict with the mean of the three
