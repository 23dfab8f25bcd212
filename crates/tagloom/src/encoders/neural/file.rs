//! The networks' part of a model file.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tagloom_nn::{BiLstm, LinearHead, Tuning};

use super::bilstm::BiLstmInputsHeader;
use super::parameters::{pack_parameters, unpack_parameters};
use super::transformer::EncoderHeader;
use super::{
    BiLstmInputs, ClassifierBinding, EmissionMap, EpochCounts, Gains, Network, NetworkInputs, NetworkSpec,
    Networks, Readout, TransformerInputs, TransformerSpec,
};
use crate::Result;
use crate::io::{Damage, TensorReader, TensorWriter, require};
use crate::labels::Head;

#[derive(Serialize, Deserialize)]
pub(crate) struct NetworksHeader {
    /// The format always has these members. They are empty if there are `encoders`.
    #[serde(flatten)]
    bilstm: BiLstmInputsHeader,
    members: Vec<MemberHeader>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    encoders: Vec<EncoderHeader>,
}

/// One [`Network`].
#[derive(Serialize, Deserialize)]
struct MemberHeader {
    /// How many heads it serves, after those of the members before it.
    heads: usize,
    #[serde(rename = "shape")]
    spec: SpecHeader,
    shares_weights: bool,
    epochs: EpochCounts,
    /// Absent for a BiLSTM, and in format 5.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    gains: Option<Gains>,
}

#[derive(Serialize, Deserialize)]
#[serde(untagged)]
enum SpecHeader {
    BiLstm(BiLstm),
    Transformer(LinearHead),
}

impl Networks {
    pub(crate) fn pack<'a>(&'a self, tensors: &mut TensorWriter<'a>) -> Result<NetworksHeader> {
        let (bilstm, encoders) = match self.inputs.as_ref() {
            NetworkInputs::BiLstm(inputs) => (inputs.pack(tensors)?, Vec::new()),
            NetworkInputs::Transformer(inputs) => (BiLstmInputs::pack_none(tensors), inputs.pack(tensors)),
        };
        let members =
            self.members.iter().enumerate().map(|(index, network)| pack_member(index, network, tensors));
        Ok(NetworksHeader { bilstm, members: members.collect::<Result<_>>()?, encoders })
    }

    /// Reads the networks of a model with these `heads`, and checks that their sizes fit each other.
    pub(crate) fn unpack(
        header: NetworksHeader,
        mut heads: &[Head],
        tensors: &TensorReader,
    ) -> std::result::Result<Self, Damage> {
        let inputs = if header.encoders.is_empty() {
            NetworkInputs::BiLstm(Box::new(BiLstmInputs::unpack(header.bilstm, tensors)?))
        } else {
            let is_frozen = header.members.iter().all(|member| {
                matches!(member.spec, SpecHeader::Transformer(LinearHead { tuning: Tuning::Frozen, .. }))
            });
            NetworkInputs::Transformer(TransformerInputs::unpack(header.encoders, is_frozen, tensors)?)
        };
        // A network with classifiers is a model's only one.
        let bindings = ClassifierBinding::all(heads);
        require(bindings.is_empty() || header.members.len() == 1, "networks")?;
        let mut members = Vec::new();
        for (index, member) in header.members.into_iter().enumerate() {
            let of_member = heads.split_off(..member.heads).unwrap_or_default();
            members.push(unpack_member(index, member, &inputs, of_member, &bindings, tensors)?);
        }
        require(heads.is_empty(), "networks")?;
        Ok(Self { inputs: Arc::new(inputs), members })
    }
}

fn pack_member(index: usize, network: &Network, tensors: &mut TensorWriter) -> Result<MemberHeader> {
    pack_parameters(&format!("network{index}"), &network.parameters, tensors)?;
    let spec = match &network.spec {
        NetworkSpec::BiLstm(bilstm) => SpecHeader::BiLstm(bilstm.clone()),
        NetworkSpec::Transformer(spec) => SpecHeader::Transformer(spec.linear_head.clone()),
    };
    Ok(MemberHeader {
        heads: network.emission_map.head_count(),
        spec,
        shares_weights: network.emission_map.readout.shares_weights,
        epochs: network.epochs,
        gains: network.spec.gains(),
    })
}

fn unpack_member(
    index: usize,
    header: MemberHeader,
    inputs: &NetworkInputs,
    heads: &[Head],
    bindings: &[ClassifierBinding],
    tensors: &TensorReader,
) -> std::result::Result<Network, Damage> {
    let gains = match &header.spec {
        SpecHeader::BiLstm(_) => None,
        SpecHeader::Transformer(head) => Some(header.gains.unwrap_or(Gains::of_format_5(head.features))),
    };
    let readout = Readout { shares_weights: header.shares_weights, gains };
    let outputs = readout.count(heads);
    let classifiers = ClassifierBinding::classifiers(bindings, inputs.pretrained().is_some());
    let spec = match (header.spec, inputs) {
        (SpecHeader::BiLstm(bilstm), NetworkInputs::BiLstm(inputs)) => {
            inputs.can_feed(&bilstm, outputs, &classifiers).then_some(NetworkSpec::BiLstm(bilstm))
        }
        (SpecHeader::Transformer(linear_head), NetworkInputs::Transformer(inputs)) => {
            let fits = inputs.can_feed(&linear_head, outputs, &classifiers);
            let spec = |gains| TransformerSpec { encoders: inputs.encoders.clone(), linear_head, gains };
            gains.filter(|_| fits).map(spec).map(NetworkSpec::Transformer)
        }
        _ => None,
    };
    let spec = spec.filter(|_| !heads.is_empty()).ok_or("its network's sizes do not fit the rest")?;
    require(header.gains.is_none_or(|gains| gains.is_sound() && spec.gains().is_some()), "network's gains")?;
    Ok(Network {
        parameters: unpack_parameters(&format!("network{index}"), &spec.param_specs(), tensors)?,
        emission_map: EmissionMap::new(heads, readout),
        spec,
        bindings: bindings.to_vec(),
        epochs: header.epochs,
    })
}
