# A LoRA of VoxCPM2. Take the lora section out to train all weights.
pretrained_path: VoxCPM2
train_manifest: train.jsonl
sample_rate: 16000
batch_size: 2
grad_accum_steps: 8
max_batch_tokens: 8192
num_iters: 1000
max_steps: 1000
warmup_steps: 100
learning_rate: 0.0001
max_grad_norm: 1.0
log_interval: 10
valid_interval: 500
save_interval: 500
save_path: checkpoints
lora:
  enable_lm: true
  enable_dit: true
  r: 32
  alpha: 32
