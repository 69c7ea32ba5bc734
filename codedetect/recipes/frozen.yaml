# Configuration A of Shovon and Parvez (2026): a small network on a frozen CodeBERT.
task: a
model_name_or_path: microsoft/codebert-base
batch_size: 32
num_train_epochs: 1
one_cycle: true
warmup_steps: 0.1  # a share of the run
trainable_layers: 0
head: mlp
learning_rate: 2.0e-4
