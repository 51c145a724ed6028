// Hierarchical norm learning with the priors of `reciprocity fit`: non-centred, and vectorised over
// participants. The columns of `offer` are rounds. Parameters: envy, sensitivity, rate, lapse.
data {
  int<lower=1> people;
  int<lower=1> rounds;
  matrix[people, rounds] offer;
  matrix[people, rounds] sign;  // 1 for accept, -1 for reject
  real first_norm;
  vector[4] high;
  vector[4] location;
  vector[4] width;
  vector[3] spread;
}
parameters {
  vector[4] intercept;
  vector<lower=0>[3] sigma;
  matrix[people, 3] z;
}
transformed parameters {
  vector[people] envy = high[1] * inv_logit(intercept[1] + sigma[1] * z[:, 1]);
  vector[people] sensitivity = high[2] * inv_logit(intercept[2] + sigma[2] * z[:, 2]);
  vector[people] rate = high[3] * inv_logit(intercept[3] + sigma[3] * z[:, 3]);
  real lapse = high[4] * inv_logit(intercept[4]);
}
model {
  intercept ~ normal(location, width);
  sigma ~ normal(0, spread);
  to_vector(z) ~ std_normal();
  vector[people] norm = rep_vector(first_norm, people);
  for (t in 1:rounds) {
    vector[people] shortfall = norm - offer[:, t];
    vector[people] utility = offer[:, t] - envy .* fmax(shortfall, 0);
    target += sum(log(fma(1 - lapse, inv_logit(sign[:, t] .* sensitivity .* utility), lapse / 2)));
    norm -= rate .* shortfall;
  }
}
