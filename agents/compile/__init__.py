"""From a rule's own functions to source code: `tracer` records them, and `emitter` writes them."""
