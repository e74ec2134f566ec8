//! What all the parts of one survey share.

use kinformer_go_runtime::Reading;

use crate::census::Census;
use crate::workers::Workers;

pub(crate) struct Look<'r> {
    pub reading: &'r Reading<'r>,
    pub census: &'r Census,
    pub workers: &'r Workers,
}
