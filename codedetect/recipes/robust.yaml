# Ours, for unseen languages and domains. It uses no encoder: it is a linear model on style measures.
task: a
model_name_or_path: none
# Few measures, because most of the others learn habits of the training file's contest programmers.
style: edges,portable,blank_share,blank_in_block,one_blank_at_top_level,blank_before_return,irregular_spacing,closing_example
balance: language,length
surface_l2: 2.5e-3
score_stripped: true
encoder_layers: 0
batch_size: 256
num_train_epochs: 2
min_steps: 500  # adds epochs on small data

# These apply only if --encoder_layers adds an encoder, which is then frozen.
trainable_layers: 0
head_learning_rate: 1.0e-3
learning_rate: 2.0e-5
