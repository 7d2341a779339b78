// Pictures of a clip.

const FFT_SIZE = 512;
const RANGE_DB = 80;
const MOST_SAMPLES = 30e6;

function accent() {
  return getComputedStyle(document.documentElement).getPropertyValue("--accent");
}

// `reach(x)` gives the lowest and highest value at a pixel, between -1 and 1.
function drawOutline(canvas, step, reach) {
  const pen = canvas.getContext("2d");
  const middle = canvas.height / 2;
  pen.clearRect(0, 0, canvas.width, canvas.height);
  pen.fillStyle = accent();
  for (let x = 0; x < canvas.width; x += step) {
    const [low, high] = reach(x);
    pen.fillRect(x, middle - high * middle, Math.max(step - 3, 1), Math.max((high - low) * middle, 1));
  }
}

// The outline that the scan measured: one hex digit for each slice of the clip.
function drawEnvelope(canvas, envelope) {
  const step = canvas.width / envelope.length;
  drawOutline(canvas, step, (x) => {
    const level = parseInt(envelope[Math.round(x / step)], 16) / 16;
    return [-level, level];
  });
}

function drawWaveform(canvas, samples) {
  const width = samples.length / canvas.width;
  drawOutline(canvas, 1, (x) => {
    let [low, high] = [0, 0];
    for (const sample of samples.subarray(Math.floor(x * width), Math.ceil((x + 1) * width))) {
      low = Math.min(low, sample);
      high = Math.max(high, sample);
    }
    return [low, high];
  });
}

// In place, radix 2, decimation in frequency. The output is in bit-reversed order.
function fft(real, imaginary) {
  for (let size = FFT_SIZE; size > 1; size /= 2) {
    for (let k = 0; k < size / 2; k++) {
      const [cos, sin] = [Math.cos(-2 * Math.PI * k / size), Math.sin(-2 * Math.PI * k / size)];
      for (let a = k; a < FFT_SIZE; a += size) {
        const b = a + size / 2;
        const re = real[a] - real[b];
        const im = imaginary[a] - imaginary[b];
        real[a] += real[b];
        imaginary[a] += imaginary[b];
        real[b] = re * cos - im * sin;
        imaginary[b] = re * sin + im * cos;
      }
    }
  }
}

const BIT_REVERSED = Array.from({ length: FFT_SIZE / 2 }, (_, bin) =>
  parseInt([...bin.toString(2).padStart(Math.log2(FFT_SIZE), "0")].reverse().join(""), 2));

function decibels(samples, start) {
  const real = Float32Array.from({ length: FFT_SIZE }, (_, n) => (samples[start + n] ?? 0) * Math.sin(Math.PI * n / FFT_SIZE) ** 2);
  const imaginary = new Float32Array(FFT_SIZE);
  fft(real, imaginary);
  return BIT_REVERSED.map((at) => 10 * Math.log10(real[at] ** 2 + imaginary[at] ** 2 + 1e-12));
}

function drawSpectrogram(canvas, samples, rate) {
  const pen = canvas.getContext("2d");
  const image = pen.createImageData(canvas.width, canvas.height);
  const hop = Math.max(samples.length - FFT_SIZE, 0) / canvas.width;
  const frames = Array.from({ length: canvas.width }, (_, x) => decibels(samples, Math.floor(x * hop)));
  const loudest = Math.max(-30, ...frames.map((frame) => Math.max(...frame)));
  frames.forEach((frame, x) => {
    for (let y = 0; y < canvas.height; y++) {
      const level = Math.max(1 + (frame[Math.floor((1 - (y + 1) / canvas.height) * frame.length)] - loudest) / RANGE_DB, 0);
      image.data.set([Math.min(level * 400, 255), 255 * level ** 2.4, 30 + 150 * Math.sin(Math.PI * level ** 0.7), 255], 4 * (y * canvas.width + x));
    }
  });
  pen.putImageData(image, 0, 0);
  pen.fillStyle = "#fff";
  pen.font = "22px sans-serif";
  pen.fillText(`${(rate / 2000).toFixed(1)} kHz`, 8, 26);
}

// At the clip's own rate, so that the top of the spectrogram is the top of its band, unless that would fill the memory.
async function decode(blob, rate, seconds) {
  const context = new OfflineAudioContext(1, 1, Math.round(Math.max(Math.min(rate ?? 22050, 48000, MOST_SAMPLES / (seconds || 1)), 8000)));
  const sound = await context.decodeAudioData(await blob.arrayBuffer());
  return { samples: sound.getChannelData(0), rate: sound.sampleRate };
}
