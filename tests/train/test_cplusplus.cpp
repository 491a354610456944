// A network, a rule and a training loop, all in C++.
#include <gradus/gradus.h>
#include <gradus/rule.h>

#include <cstdio>
#include <memory>
#include <vector>

static inline void descend(const void *lr, grd_element *e) {
    e->change = *static_cast<const float *>(lr) * e->g;
}
GRD_UPDATE(update, descend, float, 0);

int main() {
    grd_rule rule = {};
    rule.kind = {"plain", "gradient descent", nullptr, "lr=1"};
    rule.step = [](const grd_step *s) {
        const float lr = static_cast<float>(s->lr);
        grd_sweep_run(s, &update, &lr);
    };
    grd_learner_options options = {};
    options.network = [](grd_tensor *x, int classes, const void *) {
        return grd_linear_layer(x, "fc", classes, nullptr);
    };
    options.input = {1, 1, 1};
    options.classes = 2;
    options.rule = &rule;

    grd_error error = {};
    const std::unique_ptr<grd_learner, void (*)(grd_learner *)> learner(
        grd_learner_create(&options, &error), grd_learner_free);
    const std::vector<float> values = {-1, 1};
    const std::vector<int> labels = {0, 1};
    const grd_batch batch = grd_batch_of_floats(values.data(), labels.data(), 2);
    grd_score score = {};
    bool done = learner != nullptr;
    for (int step = 0; done && step < 50; step++)
        done = grd_learner_step(learner.get(), batch, nullptr, &error);
    done = done && grd_learner_evaluate(learner.get(), batch, &score, &error);
    std::printf("loss %g %s\n", grd_mean_loss(score), error.message);
    return done && grd_mean_loss(score) < 0.02 ? 0 : 1;
}
