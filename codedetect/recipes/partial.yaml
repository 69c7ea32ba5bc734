# Configuration B of Shovon and Parvez (2026): CodeBERT's last layer trains, under a deeper head.
task: a
model_name_or_path: microsoft/codebert-base
batch_size: 32
num_train_epochs: 1
one_cycle: true
warmup_steps: 0.1  # a share of the run
trainable_layers: 1
head: residual
class_weights: balanced
learning_rate: 2.0e-5  # of the encoder
head_learning_rate: 2.0e-4
