//! The network's input tensors.

/// The input tensors of the encoder, the decoder and the infilling model.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum NetworkInput {
    Symbols,
    Positions,
    NodeMask,
    /// With [`Self::EdgeSlots`], the edges among the encoder's attention scores, row by row.
    EdgeCells,
    EdgeSlots,
    /// With [`Self::Receivers`], the ends of a GGNN's edges, among all the batch's nodes.
    Senders,
    Receivers,
    /// What each edge's message is multiplied by; 0 for padding.
    Shares,
    BlockRelations,
    StepTokens,
    StepNodes,
    StepDepths,
    StepMask,
    /// With [`Self::CrossSlots`], the edges from a pointed-at node among the decoder's scores.
    CrossCells,
    CrossSlots,
    /// With [`Self::LogitSlots`], the same edges among the logits of copies and pointers.
    LogitCells,
    LogitSlots,
    /// The tokens whose logits are wanted.
    OutputTokens,
    /// This input and those after it belong to the infilling model.
    TokenIds,
    /// With [`Self::Sines`], the cosines and sines of each position's rotary angles.
    Cosines,
    Sines,
    /// The matrix that turns each pair of a head's dimensions by a right angle.
    QuarterTurn,
    CausalMask,
}

impl NetworkInput {
    /// Its name and its axes in a bundle's ONNX files.
    pub fn signature(self) -> (&'static str, &'static [&'static str]) {
        match self {
            Self::Symbols => ("symbols", &["batch", "nodes", "symbols"]),
            Self::Positions => ("positions", &["batch", "nodes", "16"]),
            Self::NodeMask => ("node_mask", &["batch", "1", "1", "nodes"]),
            Self::EdgeCells => ("edge_cells", &["edges"]),
            Self::EdgeSlots => ("edge_slots", &["edges"]),
            Self::Senders => ("senders", &["blocks", "block"]),
            Self::Receivers => ("receivers", &["messages"]),
            Self::Shares => ("shares", &["blocks", "block", "1"]),
            Self::BlockRelations => ("block_relations", &["blocks"]),
            Self::StepTokens => ("step_tokens", &["batch", "steps"]),
            Self::StepNodes => ("step_nodes", &["batch", "steps"]),
            Self::StepDepths => ("step_depths", &["batch", "steps"]),
            Self::StepMask => ("step_mask", &["batch", "1", "steps", "steps"]),
            Self::CrossCells => ("cross_cells", &["cross_edges"]),
            Self::CrossSlots => ("cross_slots", &["cross_edges"]),
            Self::LogitCells => ("logit_cells", &["logit_edges"]),
            Self::LogitSlots => ("logit_slots", &["logit_edges"]),
            Self::OutputTokens => ("output_tokens", &["tokens"]),
            Self::TokenIds => ("token_ids", &["batch", "new"]),
            Self::Cosines => ("cosines", &["batch", "1", "new", "head_width"]),
            Self::Sines => ("sines", &["batch", "1", "new", "head_width"]),
            Self::QuarterTurn => ("quarter_turn", &["head_width", "head_width"]),
            Self::CausalMask => ("causal_mask", &["new", "all"]),
        }
    }

    pub fn is_float(self) -> bool {
        matches!(
            self,
            Self::Positions | Self::NodeMask | Self::Shares | Self::StepMask
        ) || matches!(
            self,
            Self::Cosines | Self::Sines | Self::QuarterTurn | Self::CausalMask
        )
    }
}
