const PATHS = {
  again: "M4 12a8 8 0 1 0 2.5-5.8L4 8.5M4 4v4.5h4.5",
  clip: "M16 8v8a4 4 0 0 1-8 0V7a2.5 2.5 0 0 1 5 0v9",
  leaf: "M5 19l8-8M7 17c-3-7 3-12 12-12 0 9-5 15-12 12z",
  menu: "M4 7h16M4 12h16M4 17h16",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  stop: "M8 8h8v8H8z",
};

export const Icon = ({ name }: { name: keyof typeof PATHS }) => (
  <svg viewBox="0 0 24 24" aria-hidden="true">
    <path d={PATHS[name]} />
  </svg>
);
