#compdef pki kube-pki
_pki() {
  local program=${(Q)words[1]/#\~/$HOME}
  local -a before=("${(@Q)words[2,CURRENT-1]}") candidates
  compset -P 1 '--*=' && before+=("${IPREFIX%=}")
  candidates=(${(f)"$("$program" completion --after -- "${before[@]}" 2>/dev/null)"})
  # Flags are offered only after a dash, so that file names complete otherwise.
  [[ $PREFIX == -* ]] || candidates=(${candidates:#-*})
  compadd -a candidates || _files
}

if [[ ${funcstack[1]} == _pki ]]; then
  # Loaded from $fpath, by a Tab that awaits its answer.
  _pki "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }
  compdef _pki pki kube-pki
fi
