_pki() {
  local program=${1/#\~/$HOME} current=$2 word
  COMPREPLY=()
  while IFS= read -r word; do
    # Flags are offered only after a dash, so that file names complete otherwise.
    [[ $word == -* && $current != -* ]] && continue
    [[ $word == "$current"* ]] && COMPREPLY+=("$word")
  done < <("$program" completion --after -- "${COMP_WORDS[@]:1:COMP_CWORD-1}" 2>/dev/null)
}
complete -o default -F _pki pki kube-pki
