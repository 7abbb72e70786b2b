"""Reads the parts of the HTML report in a browser's tab."""


def holders(tab):
    """The table's sizes by label."""
    return dict(tab.each("#holders tbody tr", "[node.cells[1].innerText.split('\\n')[0], node.cells[2].innerText]"))


def widths(tab):
    """The flame graph's frames by function, in percent of its width."""
    return dict(tab.each("#flame button", "[node.ariaLabel.split(' ')[0], parseFloat(node.style.width)]"))


def frame(function):
    return f'#flame button[aria-label^="{function} "]'
