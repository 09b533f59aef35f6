//! What a newcomer is told.

use super::*;

#[test]
fn a_slip_on_the_command_line_gets_the_right_form() {
    let desk = Desk::new().pcap("a.pcap", &chatter(1));
    for (line, hint) in [
        ("flwos a.pcap", "did you mean `whichcca flows`"),
        ("wacth -i eth0", "did you mean `whichcca watch`"),
        (
            "https://localhost/big",
            "whichcca probe https://localhost/big",
        ),
        ("-r a.pcap", "`whichcca FILE`"),
        ("-i eth0", "`whichcca watch -i INTERFACE`"),
        ("flows a.pcap --json", "`--format json`"),
    ] {
        let errors = desk.run(line, 2).1;
        assert!(errors.contains(hint), "{line}: {errors}");
    }
    assert!(!desk.run("flows.pcap", 1).1.contains("did you mean"));
    desk.pcap("flow", &chatter(1)).run("flow", 0);
}
