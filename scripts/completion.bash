# Completion for memtrace and memtrace-report. It works with or without the bash-completion package.
# shellcheck shell=bash

_memtrace_offer() {
    mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$current")
}

_memtrace_offer_files() {
    compopt -o filenames 2>/dev/null
    _memtrace_offer -f "$@"
}

# Sets the caller's `current` and `previous`. Bash splits --option=value into three words.
_memtrace_read_words() {
    current=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}
    if [[ $current == = ]]; then
        current='' previous+='='
    elif [[ $previous == = ]]; then
        previous=${COMP_WORDS[COMP_CWORD - 2]}=
    fi
    COMPREPLY=()
}

_memtrace() {
    local current previous start
    _memtrace_read_words
    for ((start = 1; start <= COMP_CWORD; start++)); do
        case ${COMP_WORDS[start]} in
        -o | --output | --limit | --sample | --signal | --attach)
            [[ ${COMP_WORDS[start + 1]-} != = ]] || ((start++))
            ((start++))
            [[ ${COMP_WORDS[start + 1]-} != @ ]] || ((start += 2)) # bash may split USR1@85% too
            ;;
        --mark) ((start == COMP_CWORD)) || return 0 ;;
        --) ((start < COMP_CWORD)) && ((start++)) && break ;;
        -*) ;;
        *) break ;;
        esac
    done

    if ((start > COMP_CWORD)); then
        case ${previous%=} in
        -o | --output) _memtrace_offer_files ;;
        --limit | --sample) ;;
        --attach) _memtrace_offer -W "$(ps -u "$UID" -o pid= 2>/dev/null)" ;;
        --signal) _memtrace_offer -W 'USR1@85% USR2@85% TERM@95%' ;;
        *) _memtrace_offer -W '--output --limit --sample --signal --attach --mark --quiet --help --version' ;;
        esac
    elif declare -F _command_offset >/dev/null; then
        _command_offset "$start" # the job's own completion
    elif ((start == COMP_CWORD)) && [[ $current != */* ]]; then
        _memtrace_offer -c
    else
        _memtrace_offer_files
    fi
}

_memtrace_report() {
    local current previous
    _memtrace_read_words
    case $previous in
    --format | --format=) _memtrace_offer -W 'folded pprof perfetto csv prometheus' ;;
    --store-symbols=) _memtrace_offer -W quick ;;
    --html | --html=) _memtrace_offer_files ;;
    --job | --limit | --at | --pid | --top | --since | --prune | --*=) ;;
    *)
        if [[ $current == -* ]]; then
            _memtrace_offer -W '--job --limit --at --pid --top --full-stacks --diff --follow --brief --json --html
                --format --dump --summary --since --prune --dry-run --store-symbols --help --version'
        else
            _memtrace_offer_files -X '!*.zst'
            _memtrace_offer -d
            ((${#COMPREPLY[@]})) || _memtrace_offer_files # a trace may have any name
        fi
        ;;
    esac
}

complete -F _memtrace memtrace
complete -F _memtrace_report memtrace-report
