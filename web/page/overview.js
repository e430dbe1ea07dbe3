"use strict";

/* exported Overview */

const REPORT_FLAGS = ["--report", "report.html"];

/**
 * The panels are those of --report, for the chosen range and process. The engine draws them, and
 * this only moves them into the page and gives them more to click.
 */
class Overview {
    /** @param {Capture} capture */
    constructor(capture) {
        this.capture = capture;
        this.question = new Question(capture, byId("overview"));
        this.survey = new Question(capture, byId("flags"));
        this.hasAllFindings = false;
        byId("panels").replaceChildren();
        byId("panel-links").replaceChildren();
        byId("overview").onclick = event => this.click(event);
    }

    /** @param {Choice} choice */
    follow(choice) {
        const narrowing = choiceFlags(choice, this.capture.info.ns);
        if (!this.hasAllFindings && (choice.showsConsole || narrowing.length > 0))
            this.askForAllFindings();
        if (choice.showsConsole)
            return;
        this.question.ask({flags: [...REPORT_FLAGS, ...narrowing]}, (outcome, html) => {
            const report = new DOMParser().parseFromString(html, "text/html");
            const panels = byId("panels");
            this.hasAllFindings ||= narrowing.length === 0;
            byId("panel-links").replaceChildren(...report.querySelectorAll("nav a"));
            panels.replaceChildren(...outcome.status === 0 ? report.querySelectorAll("main > *")
                                                           : messagesOf(outcome));
            for (const panel of panels.querySelectorAll("section[id]:not(#findings)"))
                this.addConsoleButton(panel);
            adoptFindings(panels, this.capture);
            panels.querySelectorAll(".code").forEach(addCopyButton);
            return startFlameGraphs(panels);
        });
    }

    /** The timeline flags those of the whole capture, whatever a link has chosen. */
    askForAllFindings() {
        this.survey.ask({flags: REPORT_FLAGS}, (_, html) => {
            this.survey.runner.close();
            adoptFindings(new DOMParser().parseFromString(html, "text/html").body, this.capture);
        });
    }

    /** @param {Element} panel */
    addConsoleButton(panel) {
        const q = panel.querySelector(":scope > details .code pre")?.textContent;
        const as = panel.querySelector("svg.flame") ? "flame" : "table";
        if (q) {
            panel.querySelector("h2")?.append(button("Open in the console", () => {
                choose({tab: null, q, args: null, as});
                byId("tabs").scrollIntoView();
            }, "to-console"));
        }
    }

    /**
     * The report's links would replace the address.
     * @param {MouseEvent} event
     */
    click(event) {
        const target = /** @type {Element} */ (event.target);
        const anchor = target.closest("a")?.getAttribute("href");
        const cell = target.closest("[data-cell]");
        if (anchor) {
            event.preventDefault();
            (document.getElementById(anchor.slice(1)) ?? byId("panels")).scrollIntoView();
        } else if (cell) {
            showDetail({cell: `${cell.closest("section")?.id},${cell.getAttribute("data-cell")}`});
        }
    }
}
