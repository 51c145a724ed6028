<template>
  <div :class="['field', kind]">
    <v-text-field v-if="kind === 'text'" v-model="draft" :label="label" :error="wrong"
      :disabled="disabled" hide-details spellcheck="false" autocomplete="off"
      @blur="finish" @keydown.enter="finish" />
    <v-select v-else-if="kind === 'menu'" v-model="draft" :label="label" :items="options"
      :error="wrong" :disabled="disabled" hide-details
      :menu-props="{ maxHeight: 400, maxWidth: 560 }" @change="finish">
      <template v-slot:item="{ item }">
        <div class="option">
          <div class="name">{{ item.text }}</div>
          <div v-if="item.about" class="about">{{ item.about }}</div>
        </div>
      </template>
    </v-select>
    <v-btn v-else-if="kind === 'remove'" icon :aria-label="label" :title="label" :disabled="disabled"
      @click="$event.detail > 1 || commit(null)"><v-icon>mdi-close</v-icon></v-btn>
    <div v-else>
      <div class="about">{{ label }} {{ draft }}%</div>
      <input type="range" v-model.number="draft" min="0" :max="options.max" :aria-label="label"
        :disabled="disabled" @change="finish">
    </div>
  </div>
</template>

<script>
module.exports = {
  data() {
    // `settled` is the draft as it was last sent or received. `awaited` has yet to come back.
    return { draft: null, settled: null, awaited: [] };
  },
  created() {
    this.draft = this.settled = this.value;
  },
  watch: {
    value(value) {
      const echo = this.awaited.indexOf(value);
      this.awaited = echo < 0 ? [] : this.awaited.slice(echo + 1);
      if (echo < 0 && this.draft === this.settled) this.draft = this.settled = value;
    },
  },
  methods: {
    finish() {
      if (this.draft === this.settled) return;
      this.settled = this.draft;
      this.awaited.push(this.draft);
      this.commit(this.draft);
    },
  },
};
</script>
