//! How the filters of a convolution weigh its input channels.

/// A filter is dead if its energy is below this fraction of that of the live ones.
const DEAD_FILTER: f64 = 1e-8;

/// So one in this many filters is taken to be live.
const LIVE_ONE_IN: usize = 4;

/// A channel is dead if its gain is below this fraction of the largest.
const DEAD_CHANNEL: f64 = 1e-3;

/// A filter all but ignores a channel if it gives it less than this fraction of the mean share.
const IGNORED: f64 = 1e-5;

/// The share that each input channel has in each live filter's *energy*, the sum of the squares of
/// its weights. Shares do not depend on a filter's scale, which a normalisation may undo.
pub struct ChannelShares {
    /// For each channel, its share in each live filter.
    shares: Vec<Vec<f64>>,
}

impl ChannelShares {
    /// From weights of `[taps…, reads, makes]`, with at least one channel and one filter.
    pub fn new(weights: &[f32], [reads, makes]: [usize; 2]) -> Self {
        let mut shares = vec![vec![0.0; makes]; reads];
        for (index, row) in weights.chunks(makes).enumerate() {
            for (sum, &weight) in shares[index % reads].iter_mut().zip(row) {
                *sum += f64::from(weight) * f64::from(weight);
            }
        }
        let mut energies = vec![0.0; makes];
        for channel in &shares {
            energies.iter_mut().zip(channel).for_each(|(energy, part)| *energy += part);
        }
        let mut sorted = energies.clone();
        sorted.sort_by(|a, b| b.total_cmp(a));
        let least = DEAD_FILTER * sorted[makes / LIVE_ONE_IN];
        for channel in &mut shares {
            let live = channel.iter().zip(&energies).filter(|(_, energy)| {
                // Weights that are not finite make the gains NaN.
                **energy > least || !energy.is_finite()
            });
            *channel = live.map(|(part, energy)| part / energy).collect();
        }
        Self { shares }
    }

    /// Each channel's mean share.
    fn means(&self) -> Vec<f64> {
        let mean = |shares: &Vec<f64>| shares.iter().sum::<f64>() / shares.len().max(1) as f64;
        self.shares.iter().map(mean).collect()
    }

    /// Each channel's *gain*: its mean share, as a fraction of the largest.
    pub fn gains(&self) -> Vec<f32> {
        let means = self.means();
        let largest = means.iter().copied().fold(f64::MIN_POSITIVE, f64::max);
        means.iter().map(|mean| (mean / largest) as f32).collect()
    }

    /// Whether the gains hold for every live filter: none all but ignores a live channel.
    pub fn are_common(&self) -> bool {
        let means = self.means();
        let least_live = DEAD_CHANNEL * means.iter().copied().fold(0.0, f64::max);
        self.shares.iter().zip(means).all(|(shares, mean)| {
            mean < least_live || shares.iter().all(|&share| share >= IGNORED * mean)
        })
    }
}
