/** Sizes a canvas for the screen and clears it. Drawing is then in CSS pixels. */
export function freshContext(
  canvas: HTMLCanvasElement,
  width: number,
  height: number,
): CanvasRenderingContext2D {
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(height * devicePixelRatio);
  canvas.style.width = `${width}px`;
  canvas.style.height = `${height}px`;
  const context = canvas.getContext('2d');
  if (!context) throw new Error('this browser cannot draw on a canvas');
  context.scale(devicePixelRatio, devicePixelRatio);
  return context;
}

/** A colour of the theme in force. */
export function themeColour(name: string): string {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
}

/** How many bins or columns to ask the server for. */
export function pixelsFor(width: number): number {
  return Math.min(Math.max(Math.round(width), 1), 4096);
}
