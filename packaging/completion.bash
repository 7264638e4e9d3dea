# Completion for nhkex and nhkexd. Commands, options and schemes come from the programs.

_nhkex_commands() {
    "$1" --help | sed -n '/^Example/q; s/^  \([a-z]\+\)  .*/\1/p'
}

_nhkex_words() {
    local program=$1 current=$2 previous=$3 command=${COMP_WORDS[1]}

    if ((COMP_CWORD == 1)); then
        _nhkex_commands "$program"
        echo help --help --version
        return
    fi
    if [[ $command == help ]]; then
        _nhkex_commands "$program"
        return
    fi
    case $previous in
    --scheme) "${program%d}" schemes --json | sed -n 's/.*"name": "\([^"]*\)".*/\1/p' ;;
    --backend) echo portable avx2 avx512 neon ;;
    --cipher) echo aes256ocb aegis256 aes256gcm chacha20poly1305 ;;
    --format) echo base64 hex raw age age-pq ;;
    --model) echo corrected march march-full ;;
    *)
        [[ $current == -* ]] &&
            "$program" "$command" --help | sed -n 's/^ *\(-., \)\?\(--[a-z0-9-]*\).*/\2/p'
        ;;
    esac
}

_nhkex() {
    local current=$2 previous=$3

    # Bash splits --scheme=x into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}
    mapfile -t COMPREPLY < <(
        compgen -W "$(_nhkex_words "$1" "$current" "$previous" 2>/dev/null)" -- "$current"
    )
}

# Where no word matches, bash completes file names.
complete -o default -F _nhkex nhkex nhkexd
