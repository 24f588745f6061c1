"""Sessions: from fetches and feeds to a plan, and from a plan to native code or the interpreter."""
