"""A `kernlint: ignore` comment that suppresses nothing.

A stale comment misleads the reader, and would hide the next real finding in its place. Remove it, or the
rule's name from it.

It is silent when the named rule did not run, when no kernel reaches the code or only a part of it could be
analysed, and for comments in included files, which another program may need. kernlint cannot know that a
comment is needed for another GPU or launch, so list all of those in the configuration.

Bad:
```c
// args: --gpu gfx906 --local-size 64
kernel void clear(global float *out)
{
    out[get_global_id(0)] = 0.0f;  // kernlint: ignore work-group-multiple
}
```

Good:
```c
// args: --gpu gfx906 --local-size 96
// kernlint: ignore-kernel work-group-multiple -- one work-item for each of the 96 wells
kernel void clear(global float *out)
{
    out[get_global_id(0)] = 0.0f;
}
```
"""

from kernlint.rules.base import Rule

# The engine reports it, since only the engine sees what every other rule found.
RULE = Rule("unused-suppression", "Project", "note", __doc__)
