/**
 * Keeps a click from acting on what the user has not seen. A button that has just appeared, moved or changed its meaning
 * is held for a moment, and a click on it does nothing.
 */

/** Longer than a double click, and than it takes to notice a change and stop one's finger. */
const HOLD_MS = 700;

interface Point {
  x: number;
  y: number;
}

interface Watched {
  /** Where it is in the window, and in the page however that is scrolled. Absent while it cannot be clicked. */
  place?: { inWindow: DOMRect; inPage: string };
  hold?: { timer: number; forKeys: boolean };
}

const watched = new Map<HTMLElement, Watched>();
let pointer: Point | undefined;
let pageHeight = 0;
/** The button that the pointer last went down on, and whether that has been held at any time since. */
let press: { button: HTMLElement; wasHeld: boolean } | undefined;

/** The keyboard's focus stays with a button that moves, so keys are held only when its meaning changes. */
export function hold(button: HTMLElement, forKeys = false): void {
  const entry = watched.get(button);
  if (!entry) return;
  if (press?.button === button) press.wasHeld = true;
  clearTimeout(entry.hold?.timer);
  const timer = setTimeout(() => {
    entry.hold = undefined;
    button.removeAttribute("aria-disabled");
  }, HOLD_MS);
  entry.hold = { timer, forKeys: forKeys || entry.hold?.forKeys === true };
  button.setAttribute("aria-disabled", "true");
}

function placeOf(button: HTMLElement): Watched["place"] {
  const dialog = document.querySelector("dialog[open]");
  if (!button.checkVisibility() || (dialog && !dialog.contains(button))) return undefined;
  let [x, y] = [0, 0];
  for (let each: Element | null = button; each instanceof HTMLElement; each = each.offsetParent) {
    [x, y] = [x + each.offsetLeft, y + each.offsetTop];
  }
  return { inWindow: button.getBoundingClientRect(), inPage: `${x} ${y}` };
}

const covers = ({ left, right, top, bottom }: DOMRect, point: Point | undefined) =>
  point !== undefined && point.x >= left && point.x <= right && point.y >= top && point.y <= bottom;

/** A slight shift is no move, unless it brings the button under the pointer. */
function hasMoved(from: DOMRect, to: DOMRect): boolean {
  const middle = { x: from.x + from.width / 2, y: from.y + from.height / 2 };
  return !covers(to, middle) || (covers(to, pointer) && !covers(from, pointer));
}

function measure(): void {
  if (watched.size === 0) return;
  const height = document.documentElement.scrollHeight;
  // The browser scrolls by itself when the page's height changes. Any other scrolling is the user's own.
  const mayHaveScrolled = height !== pageHeight;
  pageHeight = height;
  for (const [button, entry] of watched) {
    const [before, now] = [entry.place, placeOf(button)];
    entry.place = now;
    if (!now) continue;
    const isDisplaced = mayHaveScrolled || before?.inPage !== now.inPage;
    if (!before || (isDisplaced && hasMoved(before.inWindow, now.inWindow))) hold(button);
  }
}

function noteScroll(): void {
  for (const [button, { place }] of watched) if (place) place.inWindow = button.getBoundingClientRect();
}

function notePointer({ type, clientX, clientY, target }: PointerEvent): void {
  pointer = { x: clientX, y: clientY };
  if (type !== "pointerdown") return;
  const button = target instanceof Element ? target.closest("button") : null;
  press = button ? { button, wasHeld: watched.get(button)?.hold !== undefined } : undefined;
}

const changes = { subtree: true, childList: true, characterData: true, attributeFilter: ["open", "hidden"] };
new MutationObserver(measure).observe(document.body, changes);
new ResizeObserver(measure).observe(document.body);
addEventListener("scroll", noteScroll, { capture: true, passive: true });
for (const type of ["pointermove", "pointerdown"] as const) addEventListener(type, notePointer, { capture: true });

/** Watches a button until the function that it gives is called. */
export function watch(button: HTMLElement): () => void {
  watched.set(button, {});
  hold(button);
  return () => {
    clearTimeout(watched.get(button)?.hold?.timer);
    watched.delete(button);
  };
}

/** Whether a click is meant for what the button does now. `detail` counts a pointer's clicks, and is 0 for a key. */
export function isMeant(button: HTMLElement, { detail }: MouseEvent): boolean {
  const held = watched.get(button)?.hold;
  const wasHeld = press?.button === button && press.wasHeld;
  // A screen reader may click with no press.
  press = undefined;
  return detail === 0 ? !held?.forKeys : detail === 1 && !held && !wasHeld;
}
