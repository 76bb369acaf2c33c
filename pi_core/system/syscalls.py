"""The Linux system calls that the sandbox refuses or watches."""

import errno
import os
from functools import cache
from typing import NamedTuple

ARCHITECTURES = {"x86_64": 0xC000003E, "aarch64": 0xC00000B7}
# A name, its number on each architecture, what it does, and a letter for each argument:
#   d  a descriptor, of the folder if a path follows      f  flags of the `at` family
#   p  a path; with P, a link at its end is followed      o  flags of `open`; with O, a pointer to them
#   -  of no interest                                     r  flags of `renameat2`
_TABLE = """
    open                2    -    open        Po
    openat              257  56   open        dPo
    openat2             437  437  open        dPO
    execve              59   221  read        P
    creat               85   -    write       P
    truncate            76   45   write       P
    mkdir               83   -    mkdir       p
    mkdirat             258  34   mkdir       dp
    mknod               133  -    write       p
    mknodat             259  33   write       dp
    symlink             88   -    symlink     -p
    symlinkat           266  36   symlink     -dp
    link                86   -    link        pp
    linkat              265  37   link        dpdpf
    rename              82   -    move        pp
    renameat            264  38   move        dpdp
    renameat2           316  276  move        dpdpr
    rmdir               84   -    remove      p
    unlink              87   -    remove      p
    unlinkat            263  35   remove      dp
    chmod               90   -    mode        P
    fchmod              91   52   mode        d
    fchmodat            268  53   mode        dP
    fchmodat2           452  452  mode        dP-f
    chown               92   -    attributes  P
    fchown              93   55   owner       d
    lchown              94   -    attributes  p
    fchownat            260  54   attributes  dP--f
    utime               132  -    attributes  P
    utimes              235  -    attributes  P
    futimesat           261  -    attributes  dP
    utimensat           280  88   attributes  dP-f
    setxattr            188  5    attributes  P
    lsetxattr           189  6    attributes  p
    fsetxattr           190  7    attributes  d
    setxattrat          463  463  attributes  dPf
    removexattr         197  14   attributes  P
    lremovexattr        198  15   attributes  p
    fremovexattr        199  16   attributes  d
    removexattrat       466  466  attributes  dPf
    file_setattr        469  469  attributes  dP--f
    bind                49   200  address     -
    connect             42   203  address     -
    sendto              44   206  address     -
    sendmsg             46   211  address     -
    sendmmsg            307  269  address     -
    kill                62   129  signal      -
    tkill               200  130  signal      -
    rt_sigqueueinfo     129  138  signal      -
    pidfd_send_signal   424  424  signal      d
    setsid              112  157  session     -
    socket              41   198  other       -
    prctl               157  167  other       -
    seccomp             317  277  other       -
    io_uring_setup      425  425  other       -
"""


class Syscall(NamedTuple):
    name: str
    number: int
    kind: str
    arguments: str


@cache
def syscalls() -> dict[str, Syscall]:
    """This machine's, by name."""
    machine = os.uname().machine
    if machine not in ARCHITECTURES:
        raise OSError(errno.ENOSYS, f"pi has no system call filter for {machine}")
    column = 1 + list(ARCHITECTURES).index(machine)
    rows = map(str.split, _TABLE.strip().splitlines())
    return {row[0]: Syscall(row[0], int(row[column]), row[3], row[4]) for row in rows if row[column] != "-"}
