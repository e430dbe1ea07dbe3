/**
 * A page opened from a file may be refused the clipboard; the text is then left selected.
 * @param {Element} code
 */
function addCopyButton(code) {
    const text = /** @type {HTMLPreElement} */ (code.querySelector("pre"));
    const button = code.appendChild(document.createElement("button"));
    button.textContent = "Copy";
    button.addEventListener("click", async () => {
        getSelection()?.selectAllChildren(text);
        try {
            await navigator.clipboard.writeText(text.textContent ?? "");
            button.textContent = "Copied";
        } catch {
            button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
        }
        setTimeout(() => button.textContent = "Copy", 2000);
    });
}

document.querySelectorAll(".code").forEach(addCopyButton);
document.querySelectorAll("svg.flame").forEach(flameGraph);
