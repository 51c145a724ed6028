<template>
  <div v-show="text" class="problem error--text" role="alert">{{ text }}</div>
</template>

<script>
module.exports = {
  watch: {
    text(text) {
      if (text) this.$nextTick(() => this.$el.scrollIntoView({ block: "nearest" }));
    },
  },
};
</script>
