// The page of `profctl export --format html`, which has its tree in it.
import { themeButton } from "./colors.js";
import { byId, element } from "./dom.js";
import { spanText } from "./figures.js";
import { FlamePanel } from "./flame-panel.js";
import { summary } from "./notes.js";
import { followView, go } from "./view.js";

/** @type {import("./tree.js").TreeReply} */
const exported = JSON.parse(byId("tree").textContent ?? "");
const section = element("section", { id: "flame", "aria-label": "Flame graph" });
const panel = new FlamePanel(section, go);

panel.bar.append(themeButton());
document.body.append(element("div", { id: "summary" }, ...summary(exported)), section);
document.title = `profd · ${spanText(exported.window)}`;
followView((view) => panel.show(exported, view));
