"""A small process that starts commands for its parent, and ends them when the parent dies, however it dies.

It runs as `python -S -m supervisor`, so it uses the standard library alone. On Linux it adopts orphans, and so knows
every process below it. For each sandbox it forks another supervisor, whose own child is confined once and then starts
all that sandbox's commands. Those can therefore signal one another, and nothing else.

A request is a header, which carries the descriptors, and then marshalled content:

    RUN    (argv, cwd, env)         a socket for the replies, stdin, stdout, stderr
    FORK   (temp folder, terms)     a socket for requests, one for END, and on Linux a Landlock ruleset
    END    ends every process below it, and exits
    LEAVE  exits

The replies to RUN are STARTED with the pid and then EXITED with the status, or else an errno.
"""

from struct import Struct

HEADER = Struct("II")  # the kind, and the length of the content
REPLY = Struct("Ii")  # the kind, and a number
RUN, FORK, END, LEAVE, STARTED, EXITED, FAILED, UNCONFINED = range(8)
