# SPDX-License-Identifier: GPL-2.0 OR MIT
# shellcheck shell=bash
# Completion for hrpinnctl. Every word comes from its --help, so none can go stale.

_hrpinnctl() {
	local tool=$1 current=$2 previous=$3 commands command help words

	commands=$("$tool" --help 2>/dev/null | sed -nE 's/^  ([a-z]+( [a-z]+)?) {2,}.*/\1/p')
	command=$(grep -xF -e "${COMP_WORDS[1]}" -e "${COMP_WORDS[*]:1:2}" <<<"$commands")
	if [ "$COMP_CWORD" = 1 ]; then
		words="$(cut -d' ' -f1 <<<"$commands" | uniq) --help --version"
	elif [[ -z $command || $COMP_CWORD = 2 && $command = *' '* ]]; then
		words=$(awk -v group="${COMP_WORDS[1]}" '$1 == group { print $2 }' <<<"$commands")
	else
		# shellcheck disable=SC2086
		help=$(ARGP_HELP_FMT=rmargin=999 "$tool" $command --help 2>/dev/null)
		[ "$current" != = ] || current=
		[ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
		if [[ $current = -* ]]; then
			words=$(sed -nE 's/^ +(-., )?(--[a-z0-9-]+).*/\2/p' <<<"$help")
		elif [[ $previous =~ ^--[a-z0-9-]+$ && $help = *"$previous="* ]]; then
			words=$(sed -nE "s/^ +(-., )?$previous=NAME .*; NAME is //p" <<<"$help" |
				sed 's/,\| or//g')
		elif [ "$command" = unload ]; then
			words=$("$tool" list --json 2>/dev/null | sed -nE 's/.*"name": "([[:alnum:]_.+-]+)".*/\1/p')
		fi
	fi
	mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _hrpinnctl hrpinnctl
