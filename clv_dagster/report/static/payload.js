// Decoders for the encodings in payload.py.

async function decompressBytes(base64) {
  const binary = atob(base64.trim());
  const bytes = new Uint8Array(binary.length);
  for (let index = 0; index < bytes.length; index++) bytes[index] = binary.charCodeAt(index);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function decodeJson(base64) {
  return JSON.parse(new TextDecoder().decode(await decompressBytes(base64)));
}

const MISSING_CODE = -32768;
const MANTISSA_COUNT = 900;
const MIN_EXPONENT = -4;

function decodeAmount(code) {
  if (code === 0) return 0;
  const index = Math.abs(code) - 1;
  const exponent = Math.floor(index / MANTISSA_COUNT) + MIN_EXPONENT;
  return Math.sign(code) * Number(`${100 + (index % MANTISSA_COUNT)}e${exponent}`);
}

// Returns a function from a row's index to its monthly values.
async function decodeSeries(base64, rowCount, decodeValue) {
  const bytes = await decompressBytes(base64);
  const valueCount = bytes.length / 2;
  const monthCount = valueCount / rowCount;
  return (rowIndex) => {
    let code = 0;
    return Array.from({ length: monthCount }, (_, month) => {
      const offset = rowIndex * monthCount + month;
      code = ((code + bytes[offset] + 256 * bytes[valueCount + offset]) << 16) >> 16;
      return code === MISSING_CODE ? null : decodeValue(code);
    });
  };
}

// Returns one object per row, with its fields and `getSeries()`, which gives its monthly values by series name.
async function decodeRows({ count, fields, amounts, rates = {} }) {
  const columns = Object.entries(await decodeJson(fields));
  const decoders = [];
  for (const [encoded, decodeValue] of [[amounts, decodeAmount], [rates, (code) => code / 1000]]) {
    for (const [name, base64] of Object.entries(encoded)) {
      decoders.push([name, await decodeSeries(base64, count, decodeValue)]);
    }
  }
  return Array.from({ length: count }, (_, index) => ({
    ...Object.fromEntries(columns.map(([name, values]) => [name, values[index]])),
    getSeries: () => Object.fromEntries(decoders.map(([name, decode]) => [name, decode(index)])),
  }));
}

const payload = JSON.parse(document.getElementById("payload").textContent);
