// Reads what packing.py wrote into the element with this id.

async function unpackBytes(id) {
  const text = atob(document.getElementById(id).textContent);
  const bytes = new Uint8Array(text.length);
  for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
  const stream = new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackJson(id) {
  return JSON.parse(new TextDecoder().decode(await unpackBytes(id)));
}

async function unpackColumns(id, length) {
  const bytes = await unpackBytes(id);
  const columns = [];
  for (let at = 0; at < bytes.length; ) {
    const width = bytes[at++];
    const column = width < 4 ? new Int32Array(length) : new Float64Array(length);
    for (let digit = 0, weight = 1; digit < width; digit++, weight *= 256) {
      for (let i = 0; i < length; i++) column[i] += bytes[at++] * weight;
    }
    columns.push(column);
  }
  return columns;
}
