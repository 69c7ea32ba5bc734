# Ours, for rare classes. It uses no encoder: it is a linear model on style measures and token n-grams.
task: b
model_name_or_path: microsoft/codebert-base  # for its tokenizer
style: edges,blanks,indentation,spacing,comments,wording,completeness,content
ngrams: 3
windows: 64  # so that the n-grams cover long snippets too
truncation: first_last
class_weights: sqrt
encoder_layers: 0
batch_size: 256
num_train_epochs: 2
min_steps: 500  # adds epochs on small data

# These apply only if --encoder_layers adds an encoder, which is then frozen.
trainable_layers: 0
head_learning_rate: 1.0e-3
learning_rate: 2.0e-5
