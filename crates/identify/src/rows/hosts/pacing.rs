//! Whether a sender paces.
use whichcca_flow::Direction;
pub(super) fn is_paced(_sender: &Direction) -> Option<bool> {
    None
}
