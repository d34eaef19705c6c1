for program in pki kube-pki
    complete -c $program -a "($program completion --after -- (commandline -opc)[2..] 2>/dev/null)"
end
