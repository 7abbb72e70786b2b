/* The formats are those of the Linux Standard Base (exception frames) and DWARF 4, section 6.4. Only three registers
 * are followed, which is all that compiled code needs at a call. Anything else ends the stack there. */
#include "hooks/stack/cfi.h"

#if defined(__x86_64__)
enum { FRAME_POINTER = 6, STACK_POINTER = 7 };
#elif defined(__aarch64__)
enum { FRAME_POINTER = 29, STACK_POINTER = 31 };
#else
#error "memtrace supports x86-64 and aarch64"
#endif

enum {
    ENCODING_FORMAT = 0x0f,
    ENCODING_BASE = 0x70,
    ENCODING_PC_RELATIVE = 0x10,
    ENCODING_SORTED_TABLE = 0x3b, /* signed 32-bit offsets from the index's start */
    OP_DEREFERENCE = 0x06,
    OP_LITERAL = 0x30,
    OP_REGISTER_PLUS_OFFSET = 0x70,
    MAX_REMEMBERED = 4, /* compilers nest remembered states one deep */
    NO_CALLER = 1,      /* as a return address's offset, which is otherwise a multiple of 8 */
};

enum instruction {
    CFA_NOP = 0x00,
    CFA_SET_LOCATION,
    CFA_ADVANCE_1,
    CFA_ADVANCE_2,
    CFA_ADVANCE_4,
    CFA_OFFSET_EXTENDED,
    CFA_RESTORE_EXTENDED,
    CFA_UNDEFINED,
    CFA_SAME_VALUE,
    CFA_REGISTER,
    CFA_REMEMBER_STATE,
    CFA_RESTORE_STATE,
    CFA_DEFINE,
    CFA_DEFINE_REGISTER,
    CFA_DEFINE_OFFSET,
    CFA_DEFINE_EXPRESSION,
    CFA_EXPRESSION,
    CFA_OFFSET_EXTENDED_SIGNED,
    CFA_DEFINE_SIGNED,
    CFA_DEFINE_OFFSET_SIGNED,
    CFA_VALUE_OFFSET,
    CFA_VALUE_OFFSET_SIGNED,
    CFA_VALUE_EXPRESSION,
    CFA_NEGATE_RETURN_STATE = 0x2d,
    CFA_ARGUMENTS_SIZE = 0x2e,
    CFA_ADVANCE = 0x40, /* these three carry an operand in their low six bits */
    CFA_OFFSET = 0x80,
    CFA_RESTORE = 0xc0,
};

struct span {
    const uint8_t *at, *end;
};

/* What a common information entry says about the functions that share it. */
struct common_entry {
    uint64_t code_step, return_register;
    int64_t data_step;
    uint8_t address_encoding;
    bool has_augmentation, is_signal_frame;
    struct span instructions;
};

struct machine {
    const struct common_entry *common;
    uintptr_t location, address; /* where the instructions have got to, and where they are to stop */
    struct frame_rule rule, initial, remembered[MAX_REMEMBERED];
    size_t depth;
};

static uint64_t read_fixed(struct span *span, size_t size)
{
    uint64_t value = 0;
    if (span->at + size <= span->end)
        memcpy(&value, span->at, size);
    span->at += size;
    return value;
}

static uint64_t read_leb(struct span *span, bool is_signed)
{
    uint64_t value = 0, byte = 0x80;
    unsigned shift = 0;
    for (; (byte & 0x80) && shift < 64; shift += 7) {
        byte = read_fixed(span, 1);
        value |= (byte & 0x7f) << shift;
    }
    return is_signed && (byte & 0x40) && shift < 64 ? value | UINT64_MAX << shift : value;
}

static uint64_t read_unsigned(struct span *span)
{
    return read_leb(span, false);
}

static int64_t read_signed(struct span *span)
{
    return (int64_t)read_leb(span, true);
}

static struct span read_block(struct span *span)
{
    uint64_t size = read_unsigned(span);
    struct span block = {span->at, span->at + size};
    span->at = block.end;
    return block;
}

static uintptr_t read_encoded(struct span *span, unsigned encoding)
{
    uintptr_t base = (encoding & ENCODING_BASE) == ENCODING_PC_RELATIVE ? (uintptr_t)span->at : 0;
    switch (encoding & ENCODING_FORMAT) {
    case 0x01:
        return base + read_unsigned(span);
    case 0x02:
        return base + read_fixed(span, 2);
    case 0x03:
        return base + read_fixed(span, 4);
    case 0x09:
        return base + (uintptr_t)read_signed(span);
    case 0x0a:
        return base + (uintptr_t)(int16_t)read_fixed(span, 2);
    case 0x0b:
        return base + (uintptr_t)(int32_t)read_fixed(span, 4);
    default:
        return base + read_fixed(span, 8);
    }
}

/* An entry's content, after its length. */
static struct span entry_at(const uint8_t *entry)
{
    uint32_t length;
    memcpy(&length, entry, sizeof length);
    entry += sizeof length;
    return (struct span){entry, entry + (length == UINT32_MAX ? 0 : length)};
}

static struct common_entry read_common_entry(struct span span)
{
    struct common_entry common = {0};
    read_fixed(&span, 4);
    uint64_t version = read_fixed(&span, 1);
    const char *augmentation = (const char *)span.at;
    span.at += strlen(augmentation) + 1;
    common.code_step = read_unsigned(&span);
    common.data_step = read_signed(&span);
    common.return_register = version == 1 ? read_fixed(&span, 1) : read_unsigned(&span);
    common.has_augmentation = *augmentation == 'z';
    struct span data = common.has_augmentation ? read_block(&span) : (struct span){span.at, span.at};
    for (; *augmentation; augmentation++) {
        if (*augmentation == 'R')
            common.address_encoding = (uint8_t)read_fixed(&data, 1);
        else if (*augmentation == 'P')
            read_encoded(&data, (unsigned)read_fixed(&data, 1));
        else if (*augmentation == 'L')
            read_fixed(&data, 1);
        else if (*augmentation == 'S')
            common.is_signal_frame = true;
    }
    common.instructions = span;
    return common;
}

/* The description of the last function that starts at or before the address, or NULL. */
static const uint8_t *search_index(uintptr_t index, uintptr_t address)
{
    const uint8_t *header = (const uint8_t *)index;
    if (header[0] != 1 || header[3] != ENCODING_SORTED_TABLE)
        return NULL;
    struct span span = {header + 4, header + 24};
    read_encoded(&span, header[1]);
    size_t low = 0, high = read_encoded(&span, header[2]);
    const int32_t *pairs = (const int32_t *)(const void *)span.at;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (index + (uintptr_t)pairs[2 * middle] <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low ? header + pairs[2 * low - 1] : NULL;
}

/* An offset of 0 means that the register is not saved on the stack. */
static void save_register(struct machine *machine, uint64_t number, int64_t offset)
{
    if (number == machine->common->return_register)
        machine->rule.return_offset = offset;
    else if (number == FRAME_POINTER)
        machine->rule.frame_pointer_offset = offset;
}

static void restore_register(struct machine *machine, uint64_t number)
{
    save_register(machine, number,
                  number == FRAME_POINTER ? machine->initial.frame_pointer_offset : machine->initial.return_offset);
}

static void define_base(struct machine *machine, uint64_t number)
{
    machine->rule.base = number == STACK_POINTER   ? BASE_STACK_POINTER
                         : number == FRAME_POINTER ? BASE_FRAME_POINTER
                                                   : BASE_NONE;
}

/* x86-64's linkage table: rsp + 8, and 8 more once the entry has pushed its number: (rip & 15 >= N) << 3. */
static bool define_base_in_linkage_table(struct machine *machine, struct span expression)
{
    static const uint8_t before[] = {0x77, 8, 0x80, 0, OP_LITERAL + 15, 0x1a},
                         after[] = {0x2a, OP_LITERAL + 3, 0x24, 0x22};
    const uint8_t *pushed_from = expression.at + sizeof before;
    if (pushed_from + 1 + sizeof after != expression.end || memcmp(expression.at, before, sizeof before) != 0 ||
        memcmp(pushed_from + 1, after, sizeof after) != 0)
        return false;
    machine->rule.base = BASE_STACK_POINTER;
    machine->rule.base_offset = OP_LITERAL + (machine->address & 15) >= *pushed_from ? 16 : 8;
    return true;
}

/* Linkers emit that expression, and compilers one other: that of a function which realigns its stack. */
static void define_base_by_expression(struct machine *machine, struct span expression)
{
    if (define_base_in_linkage_table(machine, expression))
        return;
    bool from_frame_pointer = read_fixed(&expression, 1) == OP_REGISTER_PLUS_OFFSET + FRAME_POINTER;
    machine->rule.base_offset = read_signed(&expression);
    bool is_known =
        from_frame_pointer && read_fixed(&expression, 1) == OP_DEREFERENCE && expression.at == expression.end;
    machine->rule.base = is_known ? BASE_REALIGNED : BASE_NONE;
}

/* The instructions that name a register and say where its old value is. */
static bool execute_register_rule(struct machine *machine, unsigned instruction, struct span *span)
{
    uint64_t number = read_unsigned(span);
    int64_t offset = 0;
    switch (instruction) {
    case CFA_OFFSET_EXTENDED:
    case CFA_OFFSET_EXTENDED_SIGNED:
        offset = (int64_t)read_leb(span, instruction == CFA_OFFSET_EXTENDED_SIGNED) * machine->common->data_step;
        break;
    case CFA_RESTORE_EXTENDED:
        restore_register(machine, number);
        return true;
    case CFA_REGISTER:
    case CFA_VALUE_OFFSET:
    case CFA_VALUE_OFFSET_SIGNED:
        read_unsigned(span);
        break;
    case CFA_EXPRESSION:
    case CFA_VALUE_EXPRESSION:
        read_block(span);
        break;
    case CFA_UNDEFINED:
        if (number == machine->common->return_register)
            offset = NO_CALLER;
        break;
    case CFA_SAME_VALUE:
        break;
    default:
        return false;
    }
    save_register(machine, number, offset);
    return true;
}

static bool execute(struct machine *machine, struct span *span)
{
    const struct common_entry *common = machine->common;
    unsigned instruction = (unsigned)read_fixed(span, 1), operand = instruction & 0x3f;
    switch (instruction >= CFA_ADVANCE ? instruction - operand : instruction) {
    case CFA_ADVANCE:
        machine->location += operand * common->code_step;
        break;
    case CFA_ADVANCE_1:
    case CFA_ADVANCE_2:
    case CFA_ADVANCE_4:
        machine->location += read_fixed(span, (size_t)1 << (instruction - CFA_ADVANCE_1)) * common->code_step;
        break;
    case CFA_SET_LOCATION:
        machine->location = read_encoded(span, common->address_encoding);
        break;
    case CFA_OFFSET:
        save_register(machine, operand, (int64_t)read_unsigned(span) * common->data_step);
        break;
    case CFA_RESTORE:
        restore_register(machine, operand);
        break;
    case CFA_REMEMBER_STATE:
        if (machine->depth == MAX_REMEMBERED)
            return false;
        machine->remembered[machine->depth++] = machine->rule;
        break;
    case CFA_RESTORE_STATE:
        if (machine->depth == 0)
            return false;
        machine->rule = machine->remembered[--machine->depth];
        break;
    case CFA_DEFINE:
        define_base(machine, read_unsigned(span));
        machine->rule.base_offset = (int64_t)read_unsigned(span);
        break;
    case CFA_DEFINE_SIGNED:
        define_base(machine, read_unsigned(span));
        machine->rule.base_offset = read_signed(span) * common->data_step;
        break;
    case CFA_DEFINE_REGISTER:
        define_base(machine, read_unsigned(span));
        break;
    case CFA_DEFINE_OFFSET:
        machine->rule.base_offset = (int64_t)read_unsigned(span);
        break;
    case CFA_DEFINE_OFFSET_SIGNED:
        machine->rule.base_offset = read_signed(span) * common->data_step;
        break;
    case CFA_DEFINE_EXPRESSION:
        define_base_by_expression(machine, read_block(span));
        break;
    case CFA_ARGUMENTS_SIZE:
        read_unsigned(span);
        break;
    case CFA_NOP:
    case CFA_NEGATE_RETURN_STATE:
        break;
    default:
        return execute_register_rule(machine, instruction, span);
    }
    return true;
}

static bool run_until(struct machine *machine, struct span span)
{
    while (span.at < span.end && machine->location <= machine->address)
        if (!execute(machine, &span))
            return false;
    return true;
}

/* No call returns to a function's first instruction. makecontext plants such an address below a coroutine's frames. */
static struct frame_rule rule_between_functions(uintptr_t index, uintptr_t address)
{
    bool is_planted = search_index(index, address + 1) != search_index(index, address);
    return (struct frame_rule){.base = is_planted ? BASE_OUTERMOST : BASE_NONE};
}

struct frame_rule cfi_rule_at(uintptr_t index, uintptr_t address)
{
    const struct frame_rule none = {.base = BASE_NONE};
    const uint8_t *entry = index ? search_index(index, address) : NULL;
    if (!entry)
        return none;
    struct span span = entry_at(entry);
    const uint8_t *link = span.at;
    uint64_t to_common = read_fixed(&span, 4);
    if (!to_common)
        return none;
    struct common_entry common = read_common_entry(entry_at(link - to_common));
    struct machine machine = {
        .common = &common, .location = read_encoded(&span, common.address_encoding), .address = address};
    if (address - machine.location >= read_encoded(&span, common.address_encoding & ENCODING_FORMAT))
        return rule_between_functions(index, address);
    if (common.is_signal_frame)
        return (struct frame_rule){.base = BASE_SIGNAL};
    if (common.has_augmentation)
        read_block(&span);

    if (!run_until(&machine, common.instructions))
        return none;
    machine.initial = machine.rule;
    if (!run_until(&machine, span) || !machine.rule.return_offset)
        return none;
    return machine.rule.return_offset == NO_CALLER ? (struct frame_rule){.base = BASE_OUTERMOST} : machine.rule;
}
