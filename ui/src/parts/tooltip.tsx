import { h } from 'preact';

export interface Tip {
  x: number;
  y: number;
  lines: string[];
}

const gap = 14;

/** It opens towards the middle of the window, where there is room. */
export function Tooltip({ tip }: { tip?: Tip }): JSX.Element {
  const { x = 0, y = 0, lines = [] } = tip ?? {};
  const across = x < innerWidth / 2 ? `left:${x + gap}px` : `right:${innerWidth - x + gap}px`;
  const down = y < innerHeight / 2 ? `top:${y + gap}px` : `bottom:${innerHeight - y + gap}px`;
  return (
    <div class="tooltip" role="tooltip" hidden={lines.length === 0} style={`${across};${down}`}>
      {lines.map((line) => (
        <div>{line}</div>
      ))}
    </div>
  );
}
