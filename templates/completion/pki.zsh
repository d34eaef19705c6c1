#compdef pki kube-pki
_pki() {
  local -a candidates
  candidates=(${(f)"$("${words[1]}" completion --after -- "${(@)words[2,CURRENT-1]}" 2>/dev/null)"})
  [[ $PREFIX == -* ]] || candidates=(${candidates:#-*})
  compadd -a candidates || _files
}
compdef _pki pki kube-pki
