import "@fontsource-variable/inter";
import "./style.css";
import { generateId } from "ai";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import { Conversation } from "./conversation.tsx";
import { Icon } from "./icon.tsx";

interface Listed {
  id: string;
  title: string;
}

/** The browser keeps only the list of chats. Their messages are on the server. */
const listed = () => JSON.parse(localStorage.getItem("chats") ?? "[]") as Listed[];

function App() {
  const [chats, setChats] = useState(listed);
  const [id, setId] = useState(() => location.hash.slice(1) || generateId());
  const [listIsOpen, setListIsOpen] = useState(false);

  function show(next: string) {
    history.replaceState(null, "", `#${next}`);
    setId(next);
    setListIsOpen(false);
  }

  function remember(title: string) {
    const all = listed();
    if (!all.some((chat) => chat.id === id)) all.unshift({ id, title: title.slice(0, 80) });
    localStorage.setItem("chats", JSON.stringify(all));
    setChats(all);
    show(id);
  }

  return (
    <>
      <header>
        <button
          className="plain menu"
          aria-label="Chats"
          aria-expanded={listIsOpen}
          onClick={() => setListIsOpen(!listIsOpen)}
        >
          <Icon name="menu" />
        </button>
        <span className="logo">
          <Icon name="leaf" />
        </span>
        <h1>
          Kettle &amp; Leaf <span>Support</span>
        </h1>
      </header>
      <nav className={listIsOpen ? "open" : undefined}>
        <button className="new" onClick={() => show(generateId())}>
          <Icon name="plus" /> New chat
        </button>
        {chats.map((chat) => (
          <button key={chat.id} className="plain" aria-current={chat.id === id} onClick={() => show(chat.id)}>
            {chat.title}
          </button>
        ))}
      </nav>
      <Conversation key={id} id={id} onSend={remember} />
    </>
  );
}

createRoot(document.getElementById("app") as HTMLElement).render(<App />);
