# The server's side of `whichcca collect`, in POSIX sh.
#
# It arrives on standard input, and so do the requests that follow it, one a line. Each answer ends
# with a line that says whether the request worked. A switch lasts only while this shell does: it is
# undone at the end of input, on a signal, and when its lease runs out.

exec 2>&1
PATH=$PATH:/usr/sbin:/sbin
export LC_ALL=C
settings=/proc/sys/net/ipv4
# The argument is $SSH_CONNECTION, whose first word is the client's address.
ssh_client=${1%% *} old_default='' route='' lease=''

restore() {
    if [ -n "$lease" ]; then
        kill "$lease" 2>/dev/null
        lease=''
    fi
    if [ -n "$route" ]; then
        ip route del $route || return
        route=''
    fi
    if [ -n "$old_default" ]; then
        echo "$old_default" >$settings/tcp_congestion_control || return
        # Making an algorithm the default also allows it to every user.
        if [ "$(allowed)" != "$old_allowed" ]; then
            echo "$old_allowed" >$settings/tcp_allowed_congestion_control || return
        fi
        old_default=''
    fi
}

allowed() {
    cat $settings/tcp_allowed_congestion_control 2>/dev/null
}

# Ends this shell after SECONDS, in case the client has vanished without closing the connection.
start_lease() {
    (
        trap 'kill $!; exit' TERM
        sleep "$1" &
        wait $! && kill $$
    ) </dev/null >/dev/null 2>&1 9<&- &
    lease=$!
}

# Takes the server's lock, and lists its algorithms, loaded or loadable.
begin() {
    for tool in ip:iproute2 ss:iproute2 flock:util-linux; do
        if ! command -v "${tool%:*}" >/dev/null; then
            echo "the server lacks the program ${tool%:*}; install ${tool#*:} there"
            return 1
        fi
    done
    # Locking the setting itself leaves no file behind.
    command exec 9<$settings/tcp_congestion_control || return
    flock -n 9 || { echo "another collect is using this server"; return 1; }
    cat $settings/tcp_available_congestion_control
    ls "/lib/modules/$(uname -r)/kernel/net/ipv4" 2>/dev/null |
        sed -n '/^tcp_diag/d; s/^tcp_\([a-z0-9_]*\)\.ko.*/\1/p'
}

# NAME SECONDS
switch_default() {
    current=$(cat $settings/tcp_congestion_control) || return
    start_lease "$2"
    old_allowed=$(allowed)
    old_default=$current
    if ! echo "$1" | tee $settings/tcp_congestion_control >/dev/null; then
        old_default=''
        return 1
    fi
}

# NAME SECONDS CLIENT. Adds a route to the client alone, which goes the way that its packets go now.
switch_route() {
    if ! ip route help 2>&1 | grep -q congctl; then
        echo "the server's ip lacks congctl, as busybox's does; install iproute2 there, or use --switch default"
        return 1
    fi
    start_lease "$2"
    way=$(ip -o route get "$3") || return
    case $3 in *:*) metric=1 ;; *) metric=0 ;; esac
    wanted="$3 metric $metric congctl $1"
    set -- $way
    if [ "$1" = local ]; then
        echo "the client is the server itself, so there is no route to switch"
        return 1
    fi
    while [ $# -gt 0 ]; do
        case $1:$2 in
        via:inet6 | *:lock) wanted="$wanted $1 $2 $3" ;;
        via:* | dev:* | src:* | table:* | mtu:* | advmss:* | initcwnd:*) wanted="$wanted $1 $2" ;;
        esac
        shift
    done
    # Some providers' gateways lie outside the server's subnet.
    for route in "$wanted" "$wanted onlink"; do
        problem=$(ip route prepend $route 2>&1) && return
        first_problem=${first_problem:-$problem}
    done
    echo "$first_problem"
    route='' first_problem=''
    return 1
}

serve() {
    trap 'restore >/dev/null 2>&1' EXIT
    trap exit HUP INT TERM PIPE
    set -f
    echo whichcca-ok
    while read -r request first second third; do
        case $request in
        begin) begin ;;
        ssh-client) echo "$ssh_client" ;;
        sockets-to) ss -Htin dst "$first" ;;
        sockets-to-port) ss -Htin dport = ":$first" ;;
        switch-default) restore && switch_default "$first" "$second" ;;
        switch-route) restore && switch_route "$first" "$second" "$third" ;;
        restore) restore ;;
        *) false ;;
        esac </dev/null && echo whichcca-ok || echo whichcca-failed
    done
    exit
}

serve
