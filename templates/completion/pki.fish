# Fails if no word fits, so that file names complete instead.
function __pki_find_candidates
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l program (string replace -r '^~' $HOME -- $words[1])
    set -l flag (string match -r -- '^--[^=]+(?==)' $current)
    set -g __pki_candidates
    command -q $program; or return
    for word in ($program completion --after -- $words[2..] $flag 2>/dev/null)
        # Flags are offered only after a dash.
        string match -q -- '-*' $word; and not string match -q -- '-*' $current; and continue
        set -q flag[1]; and set word $flag=$word
        string match -q -- "$current*" $word; and set -a __pki_candidates $word
    end
    set -q __pki_candidates[1]
end
complete -c pki -c kube-pki -n __pki_find_candidates -f -a '$__pki_candidates'
