// Gives the SVG of a flame graph zoom and search. src/cli/flame_graph_svg.cc draws it.

import { matcherOf, typed, withoutMark } from './patterns';

const svgSpace = 'http://www.w3.org/2000/svg';
const letterWidth = 7.3;
/** Places in the file are rounded. */
const slack = 0.02;

interface Box {
  group: SVGGElement;
  rect: SVGRectElement;
  name: string;
  x: number;
  y: number;
  width: number;
  fill: string;
}

const boxes = [...document.querySelectorAll<SVGGElement>('g[data-letters]')].flatMap(
  (group): Box[] => {
    const rect = group.querySelector('rect');
    const title = Array.from(group.querySelector('title')?.textContent ?? '');
    if (!rect) return [];
    const [x = 0, y = 0, width = 0] = ['x', 'y', 'width'].map((name) =>
      Number(rect.getAttribute(name)),
    );
    const name = title.slice(0, Number(group.dataset.letters)).join('');
    return [{ group, rect, name, x, y, width, fill: rect.getAttribute('fill') ?? '' }];
  },
);

function add(
  parent: Element,
  tag: string,
  attributes: Record<string, string | number>,
  space = svgSpace,
): Element {
  const element = parent.appendChild(document.createElementNS(space, tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  return element;
}

function holds(outer: Box, inner: Box): boolean {
  return (
    inner.y <= outer.y &&
    inner.x > outer.x - slack &&
    inner.x + inner.width < outer.x + outer.width + slack
  );
}

function zoomTo(chosen: Box, root: Box): void {
  const scale = root.width / chosen.width;
  for (const box of boxes) {
    const isCaller = box.y > chosen.y && holds(box, chosen);
    box.group.style.display = isCaller || holds(chosen, box) ? '' : 'none';
    box.group.style.opacity = isCaller ? '0.5' : '';
    const x = root.x + (isCaller ? 0 : (box.x - chosen.x) * scale);
    const width = isCaller ? root.width : box.width * scale;
    box.rect.setAttribute('x', String(x));
    box.rect.setAttribute('width', String(width));
    box.group.querySelector('text')?.remove();
    const room = Math.floor(width / letterWidth) - 1;
    if (room < 3 || box.group.style.display) continue;
    const letters = Array.from(box.name);
    add(box.group, 'text', { x: x + 3, y: box.y + 12 }).textContent =
      letters.length > room ? `${letters.slice(0, room - 1).join('')}…` : box.name;
  }
}

/** Colours the boxes that match, and says how much of the width they cover. */
function search(text: string, root: Box): string {
  const matches = typed(text) ? matcherOf(typed(text)) : () => false;
  const found = new Set(boxes.filter((box) => box !== root && matches(withoutMark(box.name))));
  for (const box of boxes) box.rect.setAttribute('fill', found.has(box) ? '#ff7ad9' : box.fill);
  let covered = 0;
  let reached = 0;
  for (const { x, width } of [...found].sort((a, b) => a.x - b.x)) {
    covered += Math.max(x + width - Math.max(x, reached), 0);
    reached = Math.max(reached, x + width);
  }
  // Boxes that are too thin to see are not in the file.
  const least = document.documentElement.dataset.whole === 'true' ? '' : 'at least ';
  return typed(text)
    ? `Matches: ${least}${((100 * covered) / root.width).toFixed(1)}% of the width`
    : '';
}

function start(root: Box): void {
  // The controls stay in sight, since the roots are at the bottom.
  const page = add(document.documentElement, 'g', {});
  const backdrop = add(page, 'rect', { width: '100%', height: 0, fill: 'white' });
  addEventListener('scroll', () => {
    page.setAttribute('transform', `translate(0 ${scrollY})`);
    backdrop.setAttribute('height', scrollY > 0 ? '42' : '0');
  });
  const reset = add(page, 'text', { x: root.x, y: 24, role: 'button' });
  const zoom = (box: Box) => {
    zoomTo(box, root);
    reset.textContent = box === root ? 'Click a box to zoom' : 'Reset zoom';
  };
  reset.addEventListener('click', () => zoom(root));
  for (const box of boxes) box.group.addEventListener('click', () => zoom(box));
  reset.textContent = 'Click a box to zoom';

  const right = root.x + root.width;
  const outcome = add(page, 'text', { x: right, y: 37, 'text-anchor': 'end', role: 'status' });
  const holder = add(page, 'foreignObject', { x: right - 220, y: 2, width: 220, height: 24 });
  const attributes = {
    type: 'search',
    placeholder: 'Search, or /regex/',
    'aria-label': 'Search',
    style: 'width:100%;box-sizing:border-box',
  };
  add(holder, 'input', attributes, 'http://www.w3.org/1999/xhtml').addEventListener(
    'input',
    ({ target }) => {
      try {
        outcome.textContent = search((target as HTMLInputElement).value, root);
      } catch {
        outcome.textContent = 'Bad regex';
      }
    },
  );
}

if (boxes[0]) start(boxes[0]);
