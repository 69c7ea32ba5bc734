# Ours: `robust`, and a small language model's surprise at the code. It needs that model, and is far slower.
task: a
model_name_or_path: HuggingFaceTB/SmolLM2-135M-Instruct
pooling: surprise
trainable_layers: 0
max_length: 192
style: edges,portable,blank_share,blank_in_block,one_blank_at_top_level,blank_before_return,irregular_spacing,closing_example
balance: language,length
surface_l2: 2.5e-3
score_stripped: true
batch_size: 256
num_train_epochs: 2
min_steps: 500  # adds epochs on small data
