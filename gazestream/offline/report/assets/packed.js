// The data that a page which opens from disk carries within it.

export const embedded = JSON.parse(document.getElementById("data").textContent);

/** One of the page's parts: JSON, deflated, in base 64. */
export async function unpack(index) {
  if (index == null) return null;
  const bytes = Uint8Array.from(atob(embedded.parts[index]), (letter) => letter.charCodeAt(0));
  return new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
}
