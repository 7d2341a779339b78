# Fine-tunes the model of LibriTTS, whose sizes these are. Paths count from the trainer's checkout.
data_params:
  train_data: train.txt
  val_data: val.txt
  root_path: ""
  OOD_data: Data/OOD_texts.txt
  min_length: 50

log_dir: Models/my_voice
pretrained_model: Models/LibriTTS/epochs_2nd_00020.pth
second_stage_load_pretrained: true
load_only_params: true
ASR_config: Utils/ASR/config.yml
ASR_path: Utils/ASR/epoch_00080.pth
F0_path: Utils/JDC/bst.t7
PLBERT_dir: Utils/PLBERT/

batch_size: 8
max_len: 400
epochs: 50
save_freq: 5
log_interval: 10
device: cuda
optimizer_params: {lr: 0.0001, ft_lr: 0.0001, bert_lr: 0.00001}
slmadv_params: {batch_percentage: 0.5, iter: 10, max_len: 500, min_len: 400, scale: 0.01, sig: 1.5, thresh: 5}
loss_params:
  diff_epoch: 10
  joint_epoch: 30
  lambda_F0: 1.0
  lambda_ce: 20.0
  lambda_diff: 1.0
  lambda_dur: 1.0
  lambda_gen: 1.0
  lambda_mel: 5.0
  lambda_mono: 1.0
  lambda_norm: 1.0
  lambda_s2s: 1.0
  lambda_slm: 1.0
  lambda_sty: 1.0

preprocess_params:
  sr: 24000
  spect_params: {hop_length: 300, n_fft: 2048, win_length: 1200}
model_params:
  dim_in: 64
  dropout: 0.2
  hidden_dim: 512
  max_conv_dim: 512
  max_dur: 50
  multispeaker: true
  n_layer: 3
  n_mels: 80
  n_token: 178
  style_dim: 128
  decoder:
    type: hifigan
    resblock_dilation_sizes: [[1, 3, 5], [1, 3, 5], [1, 3, 5]]
    resblock_kernel_sizes: [3, 7, 11]
    upsample_initial_channel: 512
    upsample_kernel_sizes: [20, 10, 6, 4]
    upsample_rates: [10, 5, 3, 2]
  diffusion:
    dist: {estimate_sigma_data: true, mean: -3.0, sigma_data: 0.2, std: 1.0}
    embedding_mask_proba: 0.1
    transformer: {head_features: 64, multiplier: 2, num_heads: 8, num_layers: 3}
  slm: {hidden: 768, initial_channel: 64, model: microsoft/wavlm-base-plus, nlayers: 13, sr: 16000}
