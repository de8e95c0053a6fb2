// The server takes a function as its exact name, or as a /regex/.

function isRegex(text: string): boolean {
  return text.length > 2 && text.startsWith('/') && text.endsWith('/');
}

function escaped(text: string): string {
  return text.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
}

/** Matches this name alone, even one that looks like a regex. */
export function exactly(name: string): string {
  return name.startsWith('/') && name.endsWith('/') ? `/^${escaped(name)}$/` : name;
}

export function anyOf(names: string[]): string {
  const [only] = names;
  return only !== undefined && names.length === 1
    ? exactly(only)
    : `/^(${names.map(escaped).join('|')})$/`;
}

export function withoutMark(frame: string): string {
  return frame.replace(/_\[[a-z]{1,4}\]$/, '');
}

/** Drops what `cairn tree` and `cairn top` print around a name. Of a row with several, it keeps the last. */
export function pasted(text: string): string {
  const trimmed = text.trim();
  if (isRegex(trimmed)) return trimmed;
  const row = trimmed
    .replace(/^([\d.]+%\s+){2}[\d,.]+ {2}.{20} {2}/, '')
    .replace(/^([\d.]+%\s+){0,2}[\s│├└]*/, '')
    .replace(/\s+\(\+\S+ in \S+ more\)$/, '');
  return withoutMark((row.split(' › ').pop() ?? '').replace(/ ×\d+$/, ''));
}

/** What the user typed: a part of a name in any letter case, or a /regex/. */
export function typed(text: string): string {
  const name = pasted(text);
  return name === '' || isRegex(name) ? name : `/(?i)${escaped(name)}/`;
}

/** As the server matches a name or a /regex/, for a page that has none. */
export function matcherOf(pattern: string): (name: string) => boolean {
  if (!isRegex(pattern)) return (name) => name === pattern;
  const source = pattern.slice(1, -1);
  const regex = source.startsWith('(?i)') ? new RegExp(source.slice(4), 'i') : new RegExp(source);
  return (name) => regex.test(name);
}
