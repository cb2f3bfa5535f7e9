"""Lists gmp's goroutines in gdb, in a live process or a core file.

    (gdb) source tools/gmp-gdb.py
    (gdb) goroutines          every goroutine that has started, with its backtrace
    (gdb) goroutines 7 12     only those

It needs no debug information, only the program's symbol table. GMP_STACKS and GMP_GOROUTINES say where things lie.
"""

import re
import struct

import gdb
from gdb.unwinder import Unwinder, register_unwinder

# The registers that the switch saves after the address to resume at, and the room that all three take.
SAVED = {"i386:x86-64": (("rip", "rbx", "rbp"), "rsp", 24), "aarch64": (("pc", "x19", "x29"), "sp", 32)}
SCHEDULER = ("gmp_executor::", "gmp_stackful::", "gmp::calls::")
MAX_FRAMES = 1024
# gdb takes each stack's thread-local block for a thread. Their ids lie above the kernel's, and they have no registers.
FIRST_BLOCK_ID = 1 << 22


def read(address, length):
    return bytes(gdb.selected_inferior().read_memory(address, length))


def words(address, count):
    return struct.unpack(f"={count}Q", read(address, 8 * count))


def word(address):
    return words(address, 1)[0]


def text(address):
    """The string whose pointer and length lie there."""
    start, length = words(address, 2)
    return read(start, length).decode(errors="replace") if start else ""


def table(name, count):
    try:
        found = gdb.execute(f"info address {name}", to_string=True)
    except gdb.error:
        raise gdb.GdbError(f"There is no symbol {name}: the program is stripped, or has no goroutines.") from None
    return words(int(re.search(r"0x[0-9a-f]+", found).group(), 16), count)


class Goroutine:
    def __init__(self, number, title, reason, frame, stack):
        self.number, self.title, self.reason, self.frame, self.stack = number, title, reason, frame, stack


def goroutines():
    mappings, header_size, owner_at, id_at, name_at, site_at = table("GMP_STACKS", 6)
    g_id_at, reason_at, reason_bits, active, complete, context_at, reasons = table("GMP_GOROUTINES", 7)
    node = word(mappings)
    while node:
        start, length, stride, _guard, node = words(node, 5)
        for bottom in range(start, start + length, stride):
            header = bottom + stride - header_size
            try:
                g, number, site = (word(header + at) for at in (owner_at, id_at, site_at))
                # A spare stack still names its last goroutine, whose memory may since be another's, or gone.
                if not g or not site or word(g + g_id_at) != number or word(g) & complete:
                    continue
            except gdb.MemoryError:
                continue
            name, line_and_column = text(header + name_at), struct.unpack("=2I", read(site + 16, 8))
            place = "{}:{}:{}".format(text(site).rstrip("\0"), *line_and_column)
            title = (f" '{name}'" if name else "", place)
            reason = "runnable" if word(g) & active else text(reasons + 16 * (read(g + reason_at, 1)[0] & reason_bits))
            yield Goroutine(number, title, reason, word(g + context_at), range(bottom, bottom + stride))


class FrameId:
    def __init__(self, sp, pc):
        self.sp, self.pc = sp, pc


class Detour(Unwinder):
    """Tells gdb that the innermost frame was called from a parked stack. A core file's registers cannot be set."""

    def __init__(self):
        super().__init__("gmp")
        self.frame = None

    def __call__(self, pending):
        if self.frame is None or pending.level() != 0:
            return None
        names, sp, size = SAVED[pending.architecture().name()]
        # Each value is made with its register's own type.
        value = lambda name, number: gdb.Value(struct.pack("=Q", number), pending.read_register(name).type)
        info = pending.create_unwind_info(FrameId(value(sp, self.frame), pending.read_register(names[0])))
        for name, number in [*zip(names, words(self.frame, 3)), (sp, self.frame + size)]:
            info.add_saved_register(name, value(name, number))
        return info

    def go_to(self, frame):
        self.frame = frame
        gdb.invalidate_cached_frames()


def print_frames(frame):
    """Leaves out the scheduler's own frames at the top."""
    number = 0
    while frame is not None and number < MAX_FRAMES:
        name, line = frame.name() or f"{frame.pc():#x}", frame.find_sal()
        if number or not name.lstrip("<").startswith(SCHEDULER):
            place = f" at {line.symtab.filename}:{line.line}" if line.symtab else ""
            print(f"  #{number:<2} {re.sub(r'::h[0-9a-f]{16}$', '', name)}{place}")
            number += 1
        frame = frame.older()


class Goroutines(gdb.Command):
    """goroutines [ID]...: lists gmp's goroutines, with their backtraces."""

    def __init__(self):
        super().__init__("goroutines", gdb.COMMAND_STACK)
        self.detour = Detour()
        register_unwinder(None, self.detour, replace=True)

    def invoke(self, argument, from_tty):
        if not all(number.isdigit() for number in argument.split()):
            raise gdb.GdbError("Usage: goroutines [ID]...")
        wanted, selected = {int(number) for number in argument.split()}, gdb.selected_thread()
        if selected is None:
            raise gdb.GdbError("There is no process or core file.")
        found = sorted((g for g in goroutines() if not wanted or g.number in wanted), key=lambda g: g.number)
        try:
            threads = {}
            for thread in (thread for thread in gdb.selected_inferior().threads() if thread.ptid[1] < FIRST_BLOCK_ID):
                thread.switch()
                threads[thread] = int(gdb.newest_frame().read_register("sp"))
            for g in found:
                thread = next((thread for thread, sp in threads.items() if sp in g.stack), None)
                state = f"running on thread {thread.num}" if thread else g.reason
                print(f"goroutine {g.number}{g.title[0]} [{state}], spawned at {g.title[1]}")
                (thread or selected).switch()
                if thread or g.frame:
                    self.detour.go_to(None if thread else g.frame)
                    print_frames(gdb.newest_frame() if thread else self.outside(gdb.newest_frame()))
                    self.detour.go_to(None)
            print(f"{len(found)} goroutine{'' if len(found) == 1 else 's'}")
        finally:
            self.detour.go_to(None)
            selected.switch()

    @staticmethod
    def outside(frame):
        """The first frame that is not the thread's own innermost function, or inlined in that."""
        while frame.type() == gdb.INLINE_FRAME:
            frame = frame.older()
        return frame.older()


Goroutines()
