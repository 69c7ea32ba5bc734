# The Subtask B system of Chauhan and Nur (2026), with class weights.
task: b
model_name_or_path: microsoft/codebert-base
batch_size: 32
num_train_epochs: 3
learning_rate: 2.0e-5
warmup_steps: 0.010656  # the paper's 500 steps, as a share of three epochs of 500,000 rows
class_weights: balanced
