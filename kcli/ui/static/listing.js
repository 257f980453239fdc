// What a page lists: its filters and its page number, which the URL keeps.

import { h, patch } from "./dom.js";
import { recall, remember } from "./place.js";
import { checkbox, pager, searchBox } from "./widgets.js";

export class Listing {
  element = h("div.perishable");

  /** `filters` has each one's default. `onChange` should end in a `draw`. */
  constructor(filters, onChange) {
    this.defaults = { ...filters, page: 0 };
    this.asked = recall(this.defaults);
    this.onChange = onChange;
  }

  ask(change) {
    Object.assign(this.asked, { page: 0 }, change);
    remember(this.asked, this.defaults);
    this.element.ariaBusy = "true"; // Hides the old rows, unless the new ones come at once.
    this.onChange();
  }

  searchBox(label) {
    return searchBox(label, this.asked.filter, (filter) => this.ask({ filter }));
  }

  checkbox(label, name) {
    return checkbox(label, this.asked[name], (isOn) => this.ask({ [name]: isOn }));
  }

  draw(content, paging) {
    this.element.ariaBusy = null;
    patch(this.element, content, paging && pager(paging, (page) => this.ask({ page })));
  }
}
