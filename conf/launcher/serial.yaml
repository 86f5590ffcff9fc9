# One run after another, in this process.
