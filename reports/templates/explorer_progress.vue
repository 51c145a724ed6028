<template>
  <div class="round">{{ text }}</div>
</template>

<script>
module.exports = {
  mounted() {
    this.shown(this.update);
  },
  watch: {
    update(update) {
      this.shown(update);
    },
  },
};
</script>
