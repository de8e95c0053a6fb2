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

/** What the user typed: a part of a name in any letter case, or a /regex/. */
export function typed(text: string): string {
  return text === '' || isRegex(text) ? text : `/(?i)${escaped(text)}/`;
}
